"""The methods for text, which `betahat.text` names."""
