def audit(env: object, j: bool) -> bool:
    return False
