"""Tables, findings and charts as text, JSON, figures and HTML. Knows no model."""
