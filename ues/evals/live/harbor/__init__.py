"""Runs tasks in the format of Harbor, as Terminal-Bench and SkillsBench write them."""
