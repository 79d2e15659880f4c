"""`Report.reduce`: shrinks a failure, and writes it as a script that needs only torch."""
