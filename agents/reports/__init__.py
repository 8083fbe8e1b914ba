"""From the scores of many training runs to a paper's table and figure."""
