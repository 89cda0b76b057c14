# Takes out of the examples' output what differs from one run on real PVM to the next.
# Times and rates.
s/(Roundtrip T =).*(Data size)/\1 TIME \2/
s/^(RTT Avg uSec) .*/\1 TIME/
/^[-0-9. ]*(inf[0-9. ]*)?$/s/[0-9.]+|inf/TIME/g
# Task ids and contexts, in hexadecimal and in decimal.
s/(t|0x|\b)[4-9a-f][0-9a-f]{4}(\b|lmbi)/ID\2/g
s/\b26[0-9]{4}\b/ID/g
# A dump of the library's own tables.
/Display Message Handler Information|pvmdisplaymhfinfo|dhandles|^mhf_server ID: |^ *handler [0-9]+: /d
# The examples' own races: `gs.pvm` polls, and members of `ge` leave while others still ask about them.
/^waiting on kids to join$/d
/^gid [0-9]+ doesn't match up!$/d
s/^(group ge size) [0-9]+/\1 SOME/
s/[[:space:]]+/ /g
s/^ | $//g
/^$/d
# `frsg` adds its first sum to a variable that it never set, so only its second is compared.
s,^/ (Test OK: Sum of Squares of first 20 integers is|ERROR: The Sum of Squares .* by Sum2 as) ([0-9]+).*,Sum2 is \2,
