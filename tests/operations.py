"""The routes that a running service describes."""


def operations(root, collection="absent"):
    """(method, path with its parameters filled in, OpenAPI operation) for each route."""
    for pattern, methods in root.get("/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            yield method.upper(), pattern.format(name=collection, id="absent"), operation
