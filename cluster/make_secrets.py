"""Write the passwords and keys that docker-compose.yml needs to .env, unless it exists."""

import secrets
import sys
from base64 import urlsafe_b64encode
from pathlib import Path

NAMES = ("POSTGRES_PASSWORD", "REDIS_PASSWORD", "ADMIN_PASSWORD", "API_SECRET", "JWT_SECRET")


def make_secrets() -> dict[str, str]:
    made = {name: secrets.token_hex(32) for name in NAMES}
    return {**made, "FERNET_KEY": urlsafe_b64encode(secrets.token_bytes(32)).decode()}


if __name__ == "__main__":
    path = Path(__file__).parent.parent / ".env"
    if path.exists():
        sys.exit(f"{path} exists already")
    path.touch(0o600)
    path.write_text("".join(f"{name}={value}\n" for name, value in make_secrets().items()))
    print(f"Wrote {path}. Airflow's user is admin, with the ADMIN_PASSWORD in it.")
