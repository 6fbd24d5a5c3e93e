from cliptrace.core.roles import Role
from cliptrace_service.api.access import Caller, CallerDep, create_authenticated_router

router = create_authenticated_router("keys", Role.SEARCH)


@router.get("/key", operation_id="get_key")
async def get_key(caller: CallerDep) -> Caller:
    """Return the id and role of the request's key."""
    return caller
