"""One module for each rule. The catalogue finds them; no list names them."""
