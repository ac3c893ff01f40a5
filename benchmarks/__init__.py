"""berth's speed and memory, against its targets. Run them with scripts/bench."""
