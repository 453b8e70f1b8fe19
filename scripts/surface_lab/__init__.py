"""What users may rely on, as lines of text. A line that goes is a break."""
