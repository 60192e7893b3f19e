echo 'tea 3'
echo 'cake 4'
