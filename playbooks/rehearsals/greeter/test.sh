. ./expect.sh

expect 'Hello, world!'
expect 'Hello, Ada!' Ada
