"""The benchmark: dlr beside its peers, for each job, interface and kind of input."""
