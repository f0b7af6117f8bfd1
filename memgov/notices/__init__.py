"""What admins and officers are told, in the console and by e-mail. A notice holds no content."""
