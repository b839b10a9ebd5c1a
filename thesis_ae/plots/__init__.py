"""Pictures, from records and arrays. None of it touches pyplot or its global state."""
