"""The backend that fetches all features and links, and iterates on them in memory."""
