"""What every actor is made of: the loop, its mailbox and jobs, supervision, the timer and locks."""
