"""The kinds of model that the default fit and the default classifier weigh against each other."""
