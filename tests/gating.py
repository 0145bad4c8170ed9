"""The start of a plugin whose estimator waits for a module `gate` beside it, which must travel with it."""

GATED_ESTIMATOR = """
    import tierbench
    from sklearn.linear_model import LogisticRegression

    class Gated(LogisticRegression):
        def fit(self, x, y):
            import gate
            gate.wait()
            return super().fit(x, y)
"""
