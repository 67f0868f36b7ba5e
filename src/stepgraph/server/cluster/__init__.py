"""Many servers and workers. Postgres holds the truth; Temporal hands out work and notices failure.

server      a server's dispatcher: record a run, and wake its thread's workflow
workflow    a thread's runs, one activity at a time
worker      the process that polls for activities
turns       the activity: claim a run, and give it to the same executor as on one machine
handovers   what makes sure that each run reaches Temporal, and only its latest worker
events      a run's events as listeners read them; `feed` is how its attempt writes them
memory      what is never stored, held by every server; `offers` is a request's part of it
bus         messages between the processes
joining     what every process opens first; `temporal` is its client, and `tables` its schema
"""
