"""What a source has done lately, and whether that is as it should be."""
