"""Brings what earlier releases stored to today's formats, so that no other code knows of an old one."""
