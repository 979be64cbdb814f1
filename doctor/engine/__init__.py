"""The Case, the rules' shape, their findings and the report; finding the rules and running them."""
