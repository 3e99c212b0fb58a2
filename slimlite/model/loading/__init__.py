"""Graph files as models: opening one, finding its inputs and outputs, and building between them."""
