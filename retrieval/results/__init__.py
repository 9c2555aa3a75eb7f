"""What the machine reports: a photo's findings and cover, visits, and the matches of a search."""
