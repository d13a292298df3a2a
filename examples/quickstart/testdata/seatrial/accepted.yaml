# The findings of Seatrial that this project has chosen to live with. Commit this file.
# Give each a reason. Delete a line, and its finding fails again.
version: 1
accepted:
  - {check: converges, harm: stuck, kind: Widget, fields: [refused for its name], after: [the story name (Widget with the longest name)], reason: "the example is about a race, and its Widgets have short names"}
