sh web/page.sh | grep -qx 'tea: $3'
