"""What Zeimpekis and Gallopoulos ran, and the figures that they printed."""

RANKS = range(10, 151, 10)

# By collection: its weighting, and its file in qrels/. The paper counts every row of Cranfield's judgments as relevant.
COLLECTIONS = {"med": ("lfx", "test"), "cran": ("lec", "paper"), "cisi": ("lfc", "test")}

# By name: the method in clsi.baselines and its l, where None is l = k.
METHODS: dict[str, tuple[str, int | None]] = {
    "LSI": ("svd", None),
    "Algorithm 2, l = 2": ("algorithm2", 2),
    "Algorithm 2, l = 3": ("algorithm2", 3),
    "Algorithm 2, l = k": ("algorithm2", None),
    "Algorithm 1": ("algorithm1", None),
    "Centroids": ("centroids", None),
    "SPQR": ("spqr", None),
    "SCRA": ("scra", None),
    "BSVD": ("bsvd", None),
    "CSVD, l = 8": ("csvd", 8),
}

# Seconds, k and precision at the error that the truncated SVD of Cranfield has at each of these ranks.
TABLE_2_RANKS = (70, 80)
TABLE_2 = {
    "LSI": ((15.3, 70, 0.44), (17.7, 80, 0.45)),
    "Algorithm 2, l = 2": ((11.4, 80, 0.44), (12.3, 90, 0.44)),
    "Algorithm 2, l = 3": ((8.0, 80, 0.44), (9.8, 90, 0.44)),
    "Algorithm 2, l = k": ((6.1, 110, 0.39), (6.4, 120, 0.40)),
    "Algorithm 1": ((6.1, 110, 0.38), (6.8, 130, 0.39)),
    "SPQR": ((2.7, 200, 0.30), (3.3, 220, 0.31)),
    "SCRA": ((16.4, 310, 0.34), (17.7, 330, 0.35)),
    "BSVD": ((8.9, 200, 0.28), (9.4, 230, 0.27)),
}

# The best precision and its k, in the order of COLLECTIONS.
TABLE_3 = {
    "LSI": ((0.70, 100), (0.46, 100), (0.25, 90)),
    "Algorithm 2, l = 2": ((0.70, 70), (0.46, 130), (0.23, 110)),
    "Algorithm 2, l = 3": ((0.69, 80), (0.45, 120), (0.23, 110)),
    "Algorithm 2, l = k": ((0.65, 110), (0.41, 150), (0.20, 140)),
    "Algorithm 1": ((0.65, 110), (0.40, 150), (0.20, 140)),
    "Centroids": ((0.65, 120), (0.40, 150), (0.20, 110)),
    "SPQR": ((0.56, 150), (0.28, 150), (0.17, 150)),
    "SCRA": ((0.51, 150), (0.26, 150), (0.18, 120)),
    "BSVD": ((0.46, 150), (0.25, 150), (0.14, 150)),
}
