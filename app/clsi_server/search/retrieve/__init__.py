"""Third step: retrievers find and score candidate rows, by postings, phrases or vectors."""
