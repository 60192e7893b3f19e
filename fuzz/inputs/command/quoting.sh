x={{ task }}; echo "a {{ task }} $(cat '{{ list | join(",") }}')" > {{ task }} # {{ task }}
{% for word in list %}printf %s {{ word }} ${#x} `y` $((1 + (2))) $'a' \; {% endfor %}
cat <<-'END' | {% if task %}tee {{ list }}{% endif %}
text
END
