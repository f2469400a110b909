"""Configs as users write them: files, presets, ConfigDicts and overrides."""
