"""The names under which a string counts as a secret."""

SECRET_WORDS = (
    *("password", "passwd", "passphrase", "secret", "apikey", "privatekey", "accesskey", "credential"),
    *("authorization", "accesstoken", "authtoken", "apitoken", "refreshtoken", "sessiontoken", "bearer"),
)


def has_secret_word(name: str, words: "tuple[str, ...]" = SECRET_WORDS) -> bool:
    plain = name[:80].lower().replace("_", "").replace("-", "")
    return any(word in plain for word in words)
