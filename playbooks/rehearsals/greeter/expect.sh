# expect OUTPUT [ARG...]: fails the tests unless `greet.sh ARG...` prints OUTPUT.
expect() {
  want=$1
  shift
  got=$(sh greet.sh "$@" 2>&1)
  if [ "$got" != "$want" ]; then
    printf 'FAIL: expected "%s", got "%s"\n' "$want" "$got"
    exit 1
  fi
  printf 'ok: %s\n' "$want"
}
