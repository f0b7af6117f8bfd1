"""Notices to admins and officers, in the console and by e-mail. They hold no content."""
