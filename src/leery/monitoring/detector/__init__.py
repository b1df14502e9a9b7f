"""What runs on every row and label. Each loop goes on until there is something to look at, and says where it stopped.

`change` compares the outputs with the reference's, `stretches` cuts a changed stream where it changes again, and
`labels` bets on the labelled rows' errors. They work row by row, so any split into batches gives the same stops.
"""
