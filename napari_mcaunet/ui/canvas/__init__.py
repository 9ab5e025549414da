"""What is drawn on the canvas, and what the mouse does there."""
