"""Which sources run when and where: due times, ticks, and tasks sent to a queue."""
