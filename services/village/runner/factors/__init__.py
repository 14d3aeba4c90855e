"""Policy factors that bear on what a resident may do, or on what follows from it. By default none does anything."""
