"""Reading plot sheets, which give photos their plot, date, position and frame."""
