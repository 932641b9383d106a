"""Pictures embedded in other files: PDF, e-mail, SQLite, and carving for everything else."""
