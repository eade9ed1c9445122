"""What makes "run the same command again" the answer to every accident. In reading order:

session  wraps one call of Snakemake: it takes the folder, writes each job's settings and sets damaged files aside
lock     one run at a time in a folder, and knowing when the last one is dead
job      wraps one step, in its own process. All that it has to say goes to its log
warm     spares the small jobs their imports
files    finds the files that are damaged, or that changed under a job
display  what `priorscope run` shows, from Snakemake's events and the jobs' logs
"""
