from betahat.core.errors import BetahatError, BetahatWarning
