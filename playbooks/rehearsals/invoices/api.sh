set -eu

case "$1 $2" in
  'GET /health') echo '200 {"ok":true}' ;;
  *) echo '404 {"error":"not found"}' ;;
esac
