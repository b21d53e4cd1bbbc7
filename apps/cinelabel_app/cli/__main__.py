from cinelabel_app.cli import main

main()
