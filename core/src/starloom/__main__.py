from starloom.cli.app import main

main()
