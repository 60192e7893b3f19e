set -eux

test "$(sh api.sh GET /health)" = '200 {"ok":true}'
test "$(sh api.sh GET /nowhere)" = '404 {"error":"not found"}'
