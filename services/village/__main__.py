from village.cli.main import main

main()
