"""What people have decided: the kinds of decision, the file that holds them, and what they make of each photo."""
