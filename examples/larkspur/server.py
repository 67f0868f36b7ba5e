"""Larkspur behind HTTP: who is asking, what they may do, and the context that follows from it.

Customers sign in with a key. Refunds are approved by the operator, in the inspector, whose token
opens a door of its own and passes none of the handlers here.
"""

import json
import secrets
from pathlib import Path

from langgraph_sdk import Auth

from .database import Database
from .graph import Context

DATA = Path(".larkspur/served")
DATA.mkdir(mode=0o700, parents=True, exist_ok=True)

db = Database(DATA / "desk.db")

# A real desk would ask its identity provider. This one makes a key for each customer, once.
keys_file = DATA / "keys.json"
if not keys_file.exists():
    keys_file.write_text(json.dumps({c: secrets.token_urlsafe() for c in db.customers()}, indent=2))
keys = json.loads(keys_file.read_bytes())

auth = Auth()


@auth.authenticate
async def sign_in(authorization):
    for customer_id, key in keys.items():
        if secrets.compare_digest((authorization or "").encode(), f"Bearer {key}".encode()):
            return {"identity": customer_id}
    raise Auth.exceptions.HTTPException(401, "Send 'Authorization: Bearer KEY'.")


def make_context(user):
    """Called for each run and each resume. No request can name another customer."""
    return Context(customer_id=user.identity, db=db)


@auth.on
async def refuse_the_rest(ctx, value):
    """That includes state updates, which could swap the invoice while its refund is waiting."""
    return False


@auth.on.threads.create
async def mark_as_own(ctx, value):
    value["metadata"]["customer"] = ctx.user.identity
    return await own_threads(ctx, value)


@auth.on.threads.read
@auth.on.threads.search
async def own_threads(ctx, value):
    return {"customer": ctx.user.identity}


@auth.on.threads.create_run
async def ask_only(ctx, value):
    """Whoever can resume a thread can approve its refund."""
    if value["kwargs"]["command"]:
        raise Auth.exceptions.HTTPException(403, "Only the desk's operator can approve a refund.")
    return await own_threads(ctx, value)
