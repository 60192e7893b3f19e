sh api/prices.sh | while read -r name price; do
  echo "$name: \$$price"
done
