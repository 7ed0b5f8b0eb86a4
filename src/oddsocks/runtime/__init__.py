"""Workers, blocks of work and progress. It only schedules."""
