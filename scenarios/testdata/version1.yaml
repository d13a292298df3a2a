# A Seatrial replay file. Commit it, and Explore runs it first from then on.
check: no-duplicates
plan:
  choices:
  - afterStep: 1
    at: event Secret default/* added
    do: delay
    for: 3s
  - afterStep: 1
    at: event Secret default/* added
    do: next-step
  seed: 1
steps:
- create Widget default/app
- update Widget default/app
version: 1
