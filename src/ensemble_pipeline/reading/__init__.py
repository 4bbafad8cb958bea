"""From files, as people save them, to sheets of rows."""
