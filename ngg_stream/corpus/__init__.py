"""Users' files, read as streams of posts and feedback. `reading` is the entry point."""
