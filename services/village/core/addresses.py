"""Who sent a request."""

from fastapi import Request


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""
